apiVersion: v2
name: hotplate
description: A Kubernetes operator that runs OpenStack Heat (HOT) templates without Heat
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [openstack, heat, operator]
