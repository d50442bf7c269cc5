"""A mail of 31 KB in nested tables, as email builders write them, with one personal line."""

_CELL = "padding:12px 24px;font-size:0;word-break:break-word"
_STORY = f"""<tr><td align="center" style="{_CELL}">
<!--[if mso]><table role="presentation" width="600" cellpadding="0" cellspacing="0"><tr><td><![endif]-->
<table role="presentation" width="100%" border="0" cellpadding="0" cellspacing="0" style="border-collapse:collapse">
<tbody><tr><td style="width:552px"><img src="https://cdn.example/story-NUMBER.jpg" alt="Story NUMBER" width="552"
style="display:block;width:100%;height:auto;border:0;outline:none;text-decoration:none;font-size:14px"></td></tr>
<tr><td align="left" style="{_CELL}">
<div style="color:#27272a;font-family:Georgia,'Times New Roman',serif;font-size:17px;line-height:26px">
League NUMBER starts on Saturday — choose your squad before the first whistle, and watch your rank
climb through the weekend. Entry is free, and the leaders win tickets to the final.</div></td></tr>
<tr><td align="center" valign="middle" bgcolor="#047857"
style="background:#047857;border:none;border-radius:4px;mso-padding-alt:12px 24px">
<a href="https://game.example/leagues/NUMBER?utm_campaign=weekend&amp;utm_medium=email" target="_blank"
style="display:inline-block;padding:12px 24px;background:#047857;border-radius:4px;color:#ffffff;
font-family:Arial,sans-serif;font-size:16px;font-weight:700;line-height:20px;text-decoration:none;
mso-padding-alt:0">Enter</a></td></tr></tbody></table>
<!--[if mso]></td></tr></table><![endif]--></td></tr>
"""

LAYOUTS = {
    "weekly": '<!doctype html><body><table width="600">{% block content %}{% endblock %}'
    '<tr><td><a href="{{ unsubscribe_url }}">Leave this list</a></td></tr></table></body>'
}
PARTS = {
    "subject": "This weekend",
    "html": '{% extends "weekly" %}{% block content %}<tr><td>Hello {{ user.first_name }}</td></tr>'
    + "".join(_STORY.replace("NUMBER", str(number)) for number in range(21))
    + "{% endblock %}",
}
