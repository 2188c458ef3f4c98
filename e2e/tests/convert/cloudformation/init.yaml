Description: An instance that sets itself up with cfn-init and signals a wait condition.
Parameters:
  Greeting: {Type: String, Default: hello}
Resources:
  Handle:
    Type: AWS::CloudFormation::WaitConditionHandle
  Done:
    Type: AWS::CloudFormation::WaitCondition
    DependsOn: Server
    Properties: {Handle: !Ref Handle, Timeout: "300"}
  Server:
    Type: AWS::EC2::Instance
    Metadata:
      AWS::CloudFormation::Init:
        configSets: {all: [write, run]}
        write:
          files:
            /etc/greeting: {content: !Sub "${Greeting} from init", mode: "000640"}
        run:
          commands:
            copy: {command: cp /etc/greeting /etc/greeting.copy}
          services:
            sysvinit:
              cfn-hup: {ensureRunning: true}
    Properties:
      ImageId: ami-0fedcba9876543210
      InstanceType: t3.micro
      UserData:
        Fn::Base64: !Sub |
          #!/bin/bash -e
          yum update -y aws-cfn-bootstrap
          /opt/aws/bin/cfn-init -v --stack ${AWS::StackName} \
              --resource Server --configsets all --region ${AWS::Region}
          /opt/aws/bin/cfn-signal -e $? -i server -d "$(cat /etc/greeting.copy)" '${Handle}'
Outputs:
  Said: {Value: !GetAtt Done.Data}
