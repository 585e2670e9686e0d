Dataset ID: Core.Filed
Sources: [Drop.Sack]
Incremental strategy: merge
Handle deletes: true
