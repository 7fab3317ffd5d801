"""Fallback fonts for characters, such as Chinese ones, that Matplotlib's default font lacks."""

from contextlib import suppress
from typing import Any

from matplotlib import font_manager

from grnn_cli import progress

DEFAULT_FONT = "DejaVu Sans"
PREFERRED_FALLBACK_FONTS = (
    "Noto Sans CJK SC",
    "Source Han Sans SC",
    "Microsoft YaHei",
    "PingFang SC",
    "SimHei",
)
MAX_LISTED_CHARACTERS = 8
TRUETYPE_FONT_TYPE = 42  # what publishers require
TYPE_3_FONT_TYPE = 3  # also supports the outlines of CJK fonts that TrueType cannot embed


def get_font_settings(text: str, embedded: bool) -> dict[str, Any]:
    """Return rcParams whose fonts cover `text`.

    A character that no font has causes a warning only if the fonts are `embedded` in the image.
    Otherwise the viewer supplies them.
    """
    characters = {character for character in text if character.isprintable()}
    missing = _find_missing_characters(font_manager.findfont(DEFAULT_FONT), characters)
    fallbacks = []
    for font in _list_installed_fonts() if missing else []:
        still_missing = _find_missing_characters(font.fname, missing)
        if still_missing != missing:
            missing = still_missing
            fallbacks.append(font.name)
        if not missing:
            break
    if missing and embedded:
        examples = "".join(sorted(missing)[:MAX_LISTED_CHARACTERS])
        progress.notify_once(
            f"No installed font has {examples}, so the plot shows boxes. "
            "Install one that does: Noto Sans CJK (the package fonts-noto-cjk) for Chinese, "
            "Japanese and Korean, or Noto Sans (fonts-noto-core) for other scripts."
        )
    font_type = TYPE_3_FONT_TYPE if fallbacks else TRUETYPE_FONT_TYPE
    return {
        "font.family": [DEFAULT_FONT, *fallbacks, "sans-serif"],
        "pdf.fonttype": font_type,
        "ps.fonttype": font_type,
    }


def _find_missing_characters(font_path: str, characters: set[str]) -> set[str]:
    try:
        font = font_manager.get_font(font_path)
    except OSError, RuntimeError:  # the font was removed after it was listed
        return characters
    return {character for character in characters if not font.get_char_index(ord(character))}


def _list_installed_fonts() -> list[Any]:
    """Return all fonts, best candidates first, including those missing from Matplotlib's cache."""
    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError):
            manager.addfont(path)
    # The Last Resort font has every character, but draws it as a box.
    fonts = [
        font for font in manager.ttflist if "lastresort" not in font.name.replace(" ", "").lower()
    ]
    return sorted(
        fonts,
        key=lambda font: (
            font.name not in PREFERRED_FALLBACK_FONTS,
            "Sans" not in font.name,
            font.name,
        ),
    )
