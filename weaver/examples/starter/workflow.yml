# Run one with: weaver workflow NAME
workflows:
  full:
    - build
    - load
    - test
    - health
  load-only:
    - load
  build-only:
    - build
  wipe-all:
    - wipe
