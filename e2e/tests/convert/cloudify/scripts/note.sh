#!/bin/sh
echo "${line:?}" >>/var/log/application
