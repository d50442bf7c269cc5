"""Draws the chart of docs/performance.md."""

_PREFIX = "Reminders: "


def draw(figures):
    bars = sorted((f for f in figures if f.name.startswith(_PREFIX)), key=lambda f: -f.value)
    rows = []
    for row, bar in enumerate(bars):
        y, width = 44 + row * 30, 380 * bar.value / bars[0].value
        colour = "#6d28d9" if "Notifier" in bar.name else "#94a3b8"
        rows.append(
            f'<text x="290" y="{y + 15}" text-anchor="end">{bar.name.removeprefix(_PREFIX)}</text>'
            f'<rect x="300" y="{y}" width="{width:.0f}" height="20" fill="{colour}"/>'
            f'<text x="{width + 308:.0f}" y="{y + 15}">{bar.value:,.0f}</text>\n'
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{54 + len(bars) * 30}"'
        ' font-family="sans-serif" font-size="14">\n'
        '<rect width="100%" height="100%" fill="white"/>\n'
        f'<text x="300" y="26" font-weight="bold">Reminders a second</text>\n'
        f"{''.join(rows)}</svg>\n"
    )
