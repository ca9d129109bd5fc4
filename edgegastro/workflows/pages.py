"""Self-contained HTML pages, which load nothing."""


def render_page(template: str, /, **values: object) -> bytes:
    """Fill a template from `workflows/templates` with `values`, which are escaped as text."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("edgegastro.workflows"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(values).encode(errors="replace")
