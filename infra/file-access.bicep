metadata description = 'Lets the app read the files in one Blob container, which may be in another resource group.'

param account string
param container string
param principalId string

var blobDataReader = '2a2b9908-6ea1-4ae2-8e65-a410df84e7d1'

resource files 'Microsoft.Storage/storageAccounts/blobServices/containers@2023-01-01' existing = {
  name: '${account}/default/${container}'
}

resource access 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(files.id, principalId, blobDataReader)
  scope: files
  properties: {
    principalId: principalId
    principalType: 'ServicePrincipal'
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', blobDataReader)
  }
}
