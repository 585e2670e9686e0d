metadata description = 'Weaver Functions on Flex Consumption. Storage and telemetry accept its managed identity, and no keys.'

@description('The name of the Function App, unique in Azure. The other resources are named after it.')
@minLength(2)
@maxLength(32)
param name string

@description('A region that offers Flex Consumption, ideally that of the database.')
param location string = resourceGroup().location

@description('WEAVER_CONNECTION, such as fabric://. This and the next three may be Key Vault references.')
@secure()
@minLength(1)
param connection string

@description('WEAVER_PEPPER, the secret part of surrogate keys.')
@secure()
param pepper string = ''

@description('WEAVER_NOTIFY_URL, a webhook that is told of runs that fail, reject rows or are skipped.')
@secure()
param notifyUrl string = ''

@description('The URL of each outside source, by name: {SHOP: url} sets WEAVER_SOURCE_SHOP.')
@secure()
param sources object = {}

@description('The Blob containers that Sources read files from, each as {resourceGroup, account, container}.')
param fileContainers array = []

@description('The addresses that alerts are sent to.')
@minLength(1)
param alertEmails array

@description('Alert when no run has succeeded for this many hours.')
@minValue(1)
@maxValue(48)
param hoursWithoutSuccess int = 26

@allowed([2048, 4096])
param instanceMemoryMB int = 2048

@description('The most instances of each function. Not every region accepts fewer than 40.')
@minValue(1)
@maxValue(1000)
param maximumInstanceCount int = 40

var storageRoles = {
  blobDataOwner: 'b7e6dc6d-f1e8-4753-8033-0f276bb0955b'
  // The narrower queue roles cannot renew a message while its load runs.
  queueDataContributor: '974c5e8b-45b9-4653-ba55-5f855dd0fb88'
  tableDataContributor: '0a9a7e1f-b9d0-4cc4-a60d-0319b160aaa3'
}
var monitoringMetricsPublisher = '3913510d-42f4-4e42-8a64-420c390055eb'

// User-assigned, so that its access to the database outlives the app.
resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: '${name}-identity'
  location: location
}

resource storage 'Microsoft.Storage/storageAccounts@2023-01-01' = {
  name: 'weaver${uniqueString(resourceGroup().id, name)}'
  location: location
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  properties: {
    allowBlobPublicAccess: false
    allowSharedKeyAccess: false
    minimumTlsVersion: 'TLS1_2'
    supportsHttpsTrafficOnly: true
  }

  resource blobs 'blobServices' = {
    name: 'default'

    resource packages 'containers' = {
      name: 'packages'
    }
  }

  resource queues 'queueServices' = {
    name: 'default'

    resource nodes 'queues' = {
      name: 'weaver-nodes'
    }

    resource poison 'queues' = {
      name: 'weaver-nodes-poison'
    }
  }
}

resource logs 'Microsoft.OperationalInsights/workspaces@2022-10-01' = {
  name: '${name}-logs'
  location: location
  properties: {
    sku: { name: 'PerGB2018' }
    retentionInDays: 30
  }
}

resource insights 'Microsoft.Insights/components@2020-02-02' = {
  name: '${name}-insights'
  location: location
  kind: 'web'
  properties: {
    Application_Type: 'web'
    DisableLocalAuth: true
    WorkspaceResourceId: logs.id
  }
}

resource storageAccess 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for role in items(storageRoles): {
    name: guid(storage.id, identity.id, role.value)
    scope: storage
    properties: {
      principalId: identity.properties.principalId
      principalType: 'ServicePrincipal'
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', role.value)
    }
  }
]

resource insightsAccess 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(insights.id, identity.id, monitoringMetricsPublisher)
  scope: insights
  properties: {
    principalId: identity.properties.principalId
    principalType: 'ServicePrincipal'
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', monitoringMetricsPublisher)
  }
}

resource plan 'Microsoft.Web/serverfarms@2023-12-01' = {
  name: '${name}-plan'
  location: location
  kind: 'functionapp'
  sku: { name: 'FC1', tier: 'FlexConsumption' }
  properties: { reserved: true }
}

var settings = {
  APPLICATIONINSIGHTS_AUTHENTICATION_STRING: 'ClientId=${identity.properties.clientId};Authorization=AAD'
  APPLICATIONINSIGHTS_CONNECTION_STRING: insights.properties.ConnectionString
  AZURE_CLIENT_ID: identity.properties.clientId
  AzureWebJobsStorage__blobServiceUri: storage.properties.primaryEndpoints.blob
  AzureWebJobsStorage__queueServiceUri: storage.properties.primaryEndpoints.queue
  AzureWebJobsStorage__tableServiceUri: storage.properties.primaryEndpoints.table
  AzureWebJobsStorage__credential: 'managedidentity'
  AzureWebJobsStorage__clientId: identity.properties.clientId
  // A message that has no thread waits while its time-out runs, so this exceeds what host.json takes at once.
  PYTHON_THREADPOOL_THREAD_COUNT: '24'
  WEAVER_CONNECTION: connection
  WEAVER_NOTIFY_URL: notifyUrl
  WEAVER_PEPPER: pepper
}

resource app 'Microsoft.Web/sites@2023-12-01' = {
  name: name
  location: location
  kind: 'functionapp,linux'
  identity: {
    type: 'UserAssigned'
    userAssignedIdentities: { '${identity.id}': {} }
  }
  properties: {
    serverFarmId: plan.id
    httpsOnly: true
    keyVaultReferenceIdentity: identity.id
    siteConfig: {
      minTlsVersion: '1.2'
      appSettings: concat(
        map(filter(items(settings), each => !empty(each.value)), each => { name: each.key, value: each.value }),
        map(items(sources), each => { name: 'WEAVER_SOURCE_${toUpper(each.key)}', value: each.value })
      )
    }
    functionAppConfig: {
      runtime: { name: 'python', version: '3.12' }
      scaleAndConcurrency: {
        instanceMemoryMB: instanceMemoryMB
        maximumInstanceCount: maximumInstanceCount
      }
      deployment: {
        storage: {
          type: 'blobContainer'
          value: '${storage.properties.primaryEndpoints.blob}${storage::blobs::packages.name}'
          authentication: {
            type: 'UserAssignedIdentity'
            userAssignedIdentityResourceId: identity.id
          }
        }
      }
    }
  }
  dependsOn: [storageAccess, insightsAccess]
}

module fileAccess 'file-access.bicep' = [
  for (each, place) in fileContainers: {
    name: '${name}-files-${place}'
    scope: resourceGroup(each.resourceGroup)
    params: {
      account: each.account
      container: each.container
      principalId: identity.properties.principalId
    }
  }
]

module alerts 'alerts.bicep' = {
  name: '${name}-alerts'
  params: {
    name: name
    location: location
    insightsId: insights.id
    emails: alertEmails
    hoursWithoutSuccess: hoursWithoutSuccess
  }
}

output appUrl string = 'https://${app.properties.defaultHostName}'
output identityName string = identity.name
output identityPrincipalId string = identity.properties.principalId
