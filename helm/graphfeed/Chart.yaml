apiVersion: v2
name: graphfeed
description: Delivers the changes of LanceDB tables and versioned graphs to PostgreSQL, Kafka and other destinations
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
