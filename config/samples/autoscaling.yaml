# Adds one to four servers to the load balancer of web-tier.yaml, as their CPU load rises and falls.
# It needs Aodh, with Ceilometer and Gnocchi.
apiVersion: hotplate.dev/v1alpha1
kind: Stack
metadata:
  name: shop-scaling
spec:
  cloud:
    secretRef: {name: openstack}
  parametersFrom:
    - {kind: Stack, name: shop}
  filesFrom:
    - {kind: ConfigMap, name: shop-templates}
  template: |
    heat_template_version: 2021-04-16

    parameters:
      image: {type: string}
      flavor: {type: string}
      subnet: {type: string}
      firewall: {type: string}
      pool: {type: string}

    resources:
      group:
        type: OS::Heat::AutoScalingGroup
        properties:
          min_size: 1
          max_size: 4
          resource:
            type: member.yaml
            properties:
              image: {get_param: image}
              flavor: {get_param: flavor}
              subnet: {get_param: subnet}
              firewall: {get_param: firewall}
              pool: {get_param: pool}
              server_group: {get_param: OS::stack_id}

      grow:
        type: OS::Heat::ScalingPolicy
        properties:
          auto_scaling_group_id: {get_resource: group}
          adjustment_type: change_in_capacity
          scaling_adjustment: 1
          cooldown: 300
      # Ceilometer counts nanoseconds of CPU time, so this is 80% of one CPU over five minutes.
      busy:
        type: OS::Aodh::GnocchiAggregationByResourcesAlarm
        properties:
          metric: cpu
          resource_type: instance
          query:
            str_replace:
              template: '{"=": {"server_group": "STACK"}}'
              params: {STACK: {get_param: OS::stack_id}}
          aggregation_method: rate:mean
          granularity: 300
          comparison_operator: gt
          threshold: 240000000000
          alarm_actions: [{get_attr: [grow, alarm_url]}]

      shrink:
        type: OS::Heat::ScalingPolicy
        properties:
          auto_scaling_group_id: {get_resource: group}
          adjustment_type: change_in_capacity
          scaling_adjustment: -1
          cooldown: 300
      # This is 10%.
      idle:
        type: OS::Aodh::GnocchiAggregationByResourcesAlarm
        properties:
          metric: cpu
          resource_type: instance
          query:
            str_replace:
              template: '{"=": {"server_group": "STACK"}}'
              params: {STACK: {get_param: OS::stack_id}}
          aggregation_method: rate:mean
          granularity: 300
          comparison_operator: lt
          threshold: 30000000000
          alarm_actions: [{get_attr: [shrink, alarm_url]}]

    outputs:
      servers: {value: {get_attr: [group, current_size]}}
