Description: An autoscaling group behind a load balancer with two listeners.
Parameters:
  InstanceType: {Type: String, Default: t3.micro, AllowedValues: [t3.micro, t3.large]}
  Size: {Type: Number, Default: "2", MinValue: 1, MaxValue: 4}
Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 10.20.0.0/16}
  Public:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: !Select [1, !Cidr [!GetAtt Vpc.CidrBlock, 4, 8]]
  Gateway:
    Type: AWS::EC2::InternetGateway
  Attachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway}
  Routes:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}
  Out:
    Type: AWS::EC2::Route
    DependsOn: Attachment
    Properties: {RouteTableId: !Ref Routes, DestinationCidrBlock: 0.0.0.0/0, GatewayId: !Ref Gateway}
  PublicRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {RouteTableId: !Ref Routes, SubnetId: !Ref Public}
  Web:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Web servers
      VpcId: !Ref Vpc
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: "8080", ToPort: "8443", CidrIp: !GetAtt Vpc.CidrBlock}
  Balancer:
    Type: AWS::ElasticLoadBalancing::LoadBalancer
    Properties:
      Subnets: [!Ref Public]
      Listeners:
        - {LoadBalancerPort: "80", InstancePort: "8080", Protocol: HTTP}
        - {LoadBalancerPort: "443", InstancePort: "8443", Protocol: TCP}
      HealthCheck: {Target: "HTTP:8080/health", Interval: "10", Timeout: "4", HealthyThreshold: "3"}
  Launch:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: ami-0123456789abcdef0
        InstanceType: !Ref InstanceType
        SecurityGroupIds: [!GetAtt Web.GroupId]
        UserData:
          Fn::Base64: !Sub |
            #!/bin/sh
            echo "${AWS::StackName} on ${!HOSTNAME}" > /etc/motd
  Group:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties:
      MinSize: "1"
      MaxSize: "4"
      DesiredCapacity: !Ref Size
      VPCZoneIdentifier: [!Ref Public]
      LaunchTemplate: {LaunchTemplateId: !Ref Launch, Version: !GetAtt Launch.LatestVersionNumber}
      LoadBalancerNames: [!Ref Balancer]
      Tags: [{Key: Role, Value: web, PropagateAtLaunch: true}]
  Grow:
    Type: AWS::AutoScaling::ScalingPolicy
    Properties: {AutoScalingGroupName: !Ref Group, AdjustmentType: ChangeInCapacity, ScalingAdjustment: 1}
Outputs:
  Url: {Value: !Sub "http://${Balancer.DNSName}/"}
  Grow: {Value: !Ref Grow}
