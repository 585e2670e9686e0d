# A unit test. Play it with: weaver test --examples
Example ID: Stock.KindsFollowTheList
Description: Each kind counts its plants, and goes with the last of them.
Steps:
  # These rows stand in for the table's own. A column that is left out is null.
  - Given:
      Stock.Plant:
        - {Plant: Sage, Kind: Herb}
        - {Plant: Dill, Kind: Herb}
        - {Plant: Medlar, Kind: Tree}
    # Every row, in any order. Only the columns that are named are compared.
    Expect:
      Stock.Kind:
        - {Kind: Herb, Plants: 2}
        - {Kind: Tree, Plants: 1}

  # A later step gives all that the table holds by then. The medlar has gone, and mint is new.
  - Given:
      Stock.Plant:
        - {Plant: Sage, Kind: Herb}
        - {Plant: Dill, Kind: Herb}
        - {Plant: Mint, Kind: Herb}
    Expect:
      Stock.Kind:
        - {Kind: Herb, Plants: 3}
