"""The README's bar chart."""

from html import escape

LABELS, BARS, ROW = 250, 400, 28


def bars(gains: list[tuple[str, float]]) -> str:
    scale = BARS / max(gain for _, gain in gains)
    width, height = LABELS + BARS + 60, ROW * (len(gains) + 2)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"',
        '     font-family="sans-serif" font-size="13">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<text x="{LABELS}" y="24" font-weight="bold">Times faster than the fastest peer</text>',
    ]
    for i, (title, gain) in enumerate(gains):
        top, end = ROW * (i + 1.5), LABELS + gain * scale
        lines += [
            f'<text x="{LABELS - 8}" y="{top + 14}" text-anchor="end">{escape(title)}</text>',
            f'<rect x="{LABELS}" y="{top}" width="{gain * scale:.1f}" height="19" fill="#31688e"/>',
            f'<text x="{end + 6:.1f}" y="{top + 14}">{gain:.1f}x</text>',
        ]
    return "\n".join([*lines, "</svg>", ""])
