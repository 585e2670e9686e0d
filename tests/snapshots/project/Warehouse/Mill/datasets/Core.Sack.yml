Dataset ID: Core.Sack
Sources: [Barn.Sack, Yard.Sack]
Combine: union
Handle deletes: true
