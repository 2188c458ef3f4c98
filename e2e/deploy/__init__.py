"""Compares what a public template leaves in the lab with a picture of what Heat left.

The templates and the pictures are not in this repository; HOTPLATE_CORPUS names their folder.
"""
