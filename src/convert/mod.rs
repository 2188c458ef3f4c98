//! CloudFormation, Cloudify and Salt Cloud files to HOT. Pure.
