apiVersion: v2
name: graphfeed
description: An exact change feed for versioned data
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
