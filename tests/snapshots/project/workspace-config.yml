workspace: Snapshots
catalogue: Warehouse/Catalogue
targets: {Warehouse/Mill: Mill}
