"""Runs template sources. It needs no Django, so that the helper process can import it too.

MiniJinja renders, because it is fast. It shows no syntax tree, so Jinja2's parser reads the same
source to tell what a template uses and what it can cost.
"""
