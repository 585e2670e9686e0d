"""What SQL Server and Fabric share."""
