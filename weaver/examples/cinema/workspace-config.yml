workspace: Demo
catalogue: Warehouse/Catalogue
targets:
  Warehouse/Cinema: Cinema
schedules:
  hourly: {cron: "0 0 * * * *", test: true}
