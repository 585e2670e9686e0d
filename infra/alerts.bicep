metadata description = 'Alerts on the run_ended lines that the app logs.'

param name string
param location string
param insightsId string
param emails array
param hoursWithoutSuccess int

var endedRuns = '''
traces
| where message has "run_ended"
| extend entry = parse_json(message)
| where tostring(entry.event) == "run_ended"
| project timestamp, workflow = tostring(entry.workflow), schedule = tostring(entry.schedule),
    status = tostring(entry.status), succeeded = tobool(entry.succeeded)
'''

resource operators 'Microsoft.Insights/actionGroups@2023-01-01' = {
  name: '${name}-operators'
  location: 'global'
  properties: {
    enabled: true
    groupShortName: 'weaver'
    emailReceivers: [for email in emails: { name: email, emailAddress: email, useCommonAlertSchema: true }]
  }
}

resource failedRun 'Microsoft.Insights/scheduledQueryRules@2022-06-15' = {
  name: '${name}-failed-run'
  location: location
  kind: 'LogAlert'
  properties: {
    description: 'A run ended without success. `weaver runs show WORKFLOW` says why.'
    enabled: true
    severity: 2
    scopes: [insightsId]
    evaluationFrequency: 'PT5M'
    // Logs arrive minutes late, so windows overlap. Each workflow is still one alert.
    windowSize: 'PT30M'
    autoMitigate: true
    // A workspace that was made a moment ago has no table of traces yet.
    skipQueryValidation: true
    criteria: {
      allOf: [
        {
          query: '${endedRuns}| where not(succeeded)'
          dimensions: [{ name: 'workflow', operator: 'Include', values: ['*'] }]
          timeAggregation: 'Count'
          operator: 'GreaterThan'
          threshold: 0
        }
      ]
    }
    actions: { actionGroups: [operators.id] }
  }
}

// This is the one that notices an app which cannot start, and so logs no failure.
resource noSuccess 'Microsoft.Insights/scheduledQueryRules@2022-06-15' = {
  name: '${name}-no-success'
  location: location
  kind: 'LogAlert'
  properties: {
    description: 'No run has succeeded for ${hoursWithoutSuccess} hours. Start with `weaver runs list`.'
    enabled: true
    severity: 1
    scopes: [insightsId]
    evaluationFrequency: 'PT1H'
    windowSize: 'P2D'
    autoMitigate: true
    // A workspace that was made a moment ago has no table of traces yet.
    skipQueryValidation: true
    criteria: {
      allOf: [
        {
          query: '${endedRuns}| where succeeded and timestamp > ago(${hoursWithoutSuccess}h)'
          timeAggregation: 'Count'
          operator: 'LessThan'
          threshold: 1
        }
      ]
    }
    actions: { actionGroups: [operators.id] }
  }
}
