apiVersion: v2
name: notifier
description: Notifier's site, beat and workers. PostgreSQL and Redis are yours to provide.
version: 1.0.0
kubeVersion: ">=1.27-0"
