"""The Fabric Warehouse."""
