"""The pieces of templates that the tests of this folder share."""

from harness.deployments import script

AGENT = {"agent": {"type": "Heat::InstallConfigAgent"}}
ALL = ["CREATE", "UPDATE", "DELETE"]
TEXT = {"type": "string"}


def telling(heard):
    text = f"""curl -s {heard.url}/$deploy_resource_name/$deploy_action/$value
        printf "$value+" > "$heat_outputs_path.result" """
    return script(text, "value")
