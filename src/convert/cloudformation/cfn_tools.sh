# shellcheck shell=sh
# Stand-ins for AWS's helper scripts. The agent applies what cfn-init did.
cfn_skip() { :; }
cfn_signal() {
    cfn_status=SUCCESS cfn_url='' cfn_data='' cfn_id=$(uname -n)
    while [ $# -gt 0 ]; do
        case $1 in
            -e | --exit-code) [ "$2" = 0 ] || cfn_status=FAILURE ;;
            -s | --success) [ "$2" != false ] || cfn_status=FAILURE ;;
            -d | --data) cfn_data=$2 ;;
            -i | --id) cfn_id=$2 ;;
            http://* | https://*) cfn_url=$1 ;;
        esac
        shift
    done
    if [ -z "$cfn_url" ]; then
        [ "$cfn_status" = SUCCESS ] && return
        exit 1
    fi
    python3 -c 'import json, sys; print(json.dumps(dict(zip(["Status", "Reason", "UniqueId", "Data"], sys.argv[1:]))))' \
        "$cfn_status" cfn-signal "$cfn_id" "$cfn_data" | curl -fsS -X PUT -H 'Content-Type:' --data-binary @- "$cfn_url"
}
