"""Templates for pages and mail. Every value in HTML is escaped, so text from mail stays text."""

import jinja2


def templates_in(package: str, folder: str = "templates") -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package, folder),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
