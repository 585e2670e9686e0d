workspace: Development
catalogue: Warehouse/Catalogue

# Each folder under Warehouse/, and the physical Warehouse that it is built into.
targets:
  Warehouse/Shop: Shop

# With no connection, each Warehouse is a DuckDB file in .weaver/. For a server, set WEAVER_CONNECTION to
# fabric://, sqlserver://HOST or postgresql://HOST.

# The Function App's timers. The cron expression starts with seconds, and is in UTC.
schedules:
  nightly: {cron: "0 30 2 * * *", test: true}
