using 'main.bicep'

param name = 'ferries-weaver'
param alertEmails = ['data-team@example.com']
param hoursWithoutSuccess = 26

param connection = 'fabric://'

// A secret is either a Key Vault reference or read from the environment, so that this file can be committed.
param pepper = readEnvironmentVariable('WEAVER_PEPPER', '')
param notifyUrl = readEnvironmentVariable('WEAVER_NOTIFY_URL', '')
// param sources = { TICKETS: '@Microsoft.KeyVault(VaultName=ferries-vault;SecretName=tickets-url)' }
// param fileContainers = [{ resourceGroup: 'ferries-data', account: 'ferrieslanding', container: 'scans' }]
