name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    services:
      sqlserver:
        image: mcr.microsoft.com/mssql/server:2022-latest
        env:
          ACCEPT_EULA: "Y"
          MSSQL_SA_PASSWORD: Throwaway-pass-1
          # Fabric's default collation: UTF-8 and case-sensitive.
          MSSQL_COLLATION: Latin1_General_100_BIN2_UTF8
        ports: ["127.0.0.1:1433:1433"]
        # The server takes logins before it has changed collation, so wait for the collation itself.
        options: >-
          --health-cmd "/opt/mssql-tools18/bin/sqlcmd -C -U sa -P Throwaway-pass-1 -Q \"SELECT SERVERPROPERTY('Collation')\" | grep -q UTF8"
          --health-interval 5s
          --health-retries 40
    env:
      WEAVER_TEST_SQLSERVER: sqlserver://sa:Throwaway-pass-1@127.0.0.1:1433?TrustServerCertificate=yes
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v4
        with:
          node-version: "20"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba

      - name: Install ODBC Driver 18
        run: |
          curl --fail --silent --show-error --location --output "$RUNNER_TEMP/microsoft.deb" \
            https://packages.microsoft.com/config/ubuntu/24.04/packages-microsoft-prod.deb
          sudo dpkg --install --force-confnew "$RUNNER_TEMP/microsoft.deb"
          sudo apt-get update -qq
          sudo ACCEPT_EULA=Y apt-get install -qq msodbcsql18

      - name: Give new databases snapshot reads
        env:
          CONTAINER: ${{ job.services.sqlserver.id }}
        run: >-
          docker exec "$CONTAINER" /opt/mssql-tools18/bin/sqlcmd -b -C -U sa -P Throwaway-pass-1
          -Q "ALTER DATABASE model SET READ_COMMITTED_SNAPSHOT ON"

      - name: Lint and test
        run: PATH="$RUNNER_TEMP/bin:$PATH" .ci/run
