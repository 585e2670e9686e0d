Dataset ID: Core.Landed
Sources: [Dock.Sack]
Handle deletes: true
Delete scope: all keys
