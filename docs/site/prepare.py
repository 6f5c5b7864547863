"""Write the site's pages and its sidebar. A notebook's code is its explanation, so it is shown in full."""

import base64
import json
import re
from html import escape
from pathlib import Path
from typing import Any

import yaml
from fastcore.nbio import mk_cell, read_nb, write_nb
from nbdev.frontmatter import FrontmatterProc
from nbdev.process import NBProcessor
from nbdev.processors import strip_ansi
from reference import write_reference

from dehaze_nb.papers.catalogue import CATALOGUE

SITE = Path("build/site")


def as_markdown(data: dict[str, Any], picture: Path, subject: str) -> dict[str, Any]:
    """An output as Markdown. HTML would make Quarto fetch scripts from other hosts, and a picture needs alt text."""
    text = "".join(data.get("text/plain", ""))
    for kind in ("jpeg", "png"):
        if content := data.get(f"image/{kind}"):
            path = picture.with_suffix(f".{kind}")
            path.write_bytes(base64.b64decode("".join(content)))
            alt = f"A picture for: {subject}" if text.startswith(("Sheet(", "<")) else text
            return {"text/markdown": f"![]({path.name}){{fig-alt={json.dumps(alt)} .lightbox}}"}
    if html := data.get("text/html"):
        return {"text/markdown": f"```{{=html}}\n{''.join(html)}\n```"}
    return {"text/plain": [text]}


def is_empty(cell: Any) -> bool:
    """Whether a cell has nothing to read. Code that is all comments only makes nbdev write a package's `__init__`."""
    lines = [line for line in cell.source.splitlines() if line.strip()]
    if cell.cell_type == "code":
        return all(line.startswith("#") for line in lines) and not cell.outputs
    return not lines


def fold_summary(cell: Any, source: Path) -> str | None:
    """What a cell's folded code is called, or None if it is shown. An experiment's page opens on its result."""
    if cell.cell_type != "code":
        return None
    if "experiments" in source.parts and (cell.outputs or source.stem.startswith("figure")):
        return "Parameters" if "parameters" in cell.metadata.get("tags", []) else "Code"
    if not cell.metadata.get("jupyter"):
        return None
    if re.search("assert |raises", cell.source):
        return "Checks"
    return "Code" if cell.outputs else "Imports"


def write_page(source: Path) -> None:
    """A notebook as Quarto should see it. Cells that are collapsed in Jupyter are folded."""
    notebook = read_nb(source)
    page = SITE / source
    page.parent.mkdir(parents=True, exist_ok=True)
    # nbdev keeps only the title and the subtitle of the first text cell, so the rest gets a cell of its own.
    first = next(cell for cell in notebook.cells if cell.cell_type == "markdown")
    title, _, *rest = first.source.split("\n\n", 2)
    notebook.cells.insert(first.idx_ + 1, mk_cell("".join(rest), "markdown"))
    NBProcessor(source, [FrontmatterProc, strip_ansi], nb=notebook, process=True)
    notebook.cells = [cell for cell in notebook.cells if not is_empty(cell)]
    for place, cell in enumerate(notebook.cells):
        summary = fold_summary(cell, source)
        for number, output in enumerate(each for each in cell.get("outputs", []) if "data" in each):
            output["data"] = as_markdown(output["data"], page.with_stem(f"{page.stem}-{place}-{number}"), title[2:])
        cell.metadata.pop("jupyter", None)
        if summary:
            cell.source = f"#| code-fold: true\n#| code-summary: {summary}\n{cell.source}"
        elif magic := re.match(r"%%(sh|writefile)(.*)\n", cell.source):
            note = "In a shell" if magic[1] == "sh" else f"Saved as{magic[2]}"
            cell.source = f"# {note}\n{cell.source[magic.end() :]}"
    write_nb(notebook, page)


def _picture(found: re.Match[str]) -> str:
    """A picture that enlarges, with its alt text under the enlargement. Quarto would make a caption of that text."""
    alt = json.dumps(found["alt"], ensure_ascii=False)
    attributes = f"fig-alt={alt} description={alt} .lightbox"
    if scene := re.match(r"gallery/([a-z]+)", found["source"]):
        attributes += f" group={scene[1]}"  # the arrow keys then go from method to method
    return f"![]({found['source']}){{{attributes}}}"


def _video(found: re.Match[str]) -> str:
    """A player, for a picture that links to a clip."""
    sources = f'src="{found["clip"]}" poster="{found["poster"]}"'
    return (
        f'<video {sources} aria-label="{escape(found["alt"])}" controls loop muted playsinline preload="none"></video>'
    )


def _included(found: re.Match[str]) -> str:
    """The HTML in docs/site that a comment names. It works only on the site, so the Markdown does not hold it."""
    html = Path("docs/site", found[1]).read_text(encoding="utf-8")
    return f"```{{=html}}\n{html}```"


def rewrite_manual(page: Path) -> None:
    """A Markdown page as Quarto should see it."""
    text = page.read_text(encoding="utf-8")
    text = re.sub("^# (.*)", lambda title: f"---\ntitle: {json.dumps(title[1])}\n---", text)
    text = re.sub(r"\[!\[(?P<alt>.+?)\]\((?P<poster>.+?)\)\]\((?P<clip>.+?\.webm)\)", _video, text)
    text = re.sub(r"!\[(?P<alt>.+?)\]\((?P<source>.+?)\)", _picture, text)
    text = re.sub(r"<!-- site: (\S+) -->", _included, text)
    page.write_text(text, encoding="utf-8")


def group(path: Path) -> Any:
    """The sidebar's entry for a notebook of the library, or for a folder with all that it holds."""
    if path.is_file():
        return path.as_posix()
    index, *rest = sorted(path.glob("[0-9]*"))
    return {
        "section": read_nb(index).cells[0].source.splitlines()[0][2:],
        "href": group(index),
        "contents": [*map(group, rest)],
    }


def sidebar(names: list[str]) -> list[Any]:
    """Every page, in reading order. `names` are the pages of the public names."""

    def pages(pattern: str, stems: str) -> list[str]:
        return [pattern.format(stem) for stem in stems.split()]

    papers = {"MGFNet": "mgfnet/", "The attention-gate U-Net": "agnet/", "Swift": "swift/"}
    experiments = [
        {
            "section": title,
            "contents": [f"nbs/experiments/{name}.ipynb" for name in CATALOGUE if name.startswith(folder)],
        }
        for title, folder in papers.items()
    ]
    python = {"section": "Python", "href": "reference/index.md", "contents": [f"reference/{name}" for name in names]}
    sections = {
        "Tutorials": pages("nbs/tutorials/{}.ipynb", "photos widgets deployment training reproducing own-method"),
        "Manual": [
            *pages("docs/{}.md", "install usage video streams horizon training scoring reproducing"),
            "data/README.md",
        ],
        "Results": pages("docs/{}.md", "swift speed models results scorecard"),
        "Reference": ["reference/commands.md", python, "docs/glossary.md"],
        "Lessons": [*map(group, sorted(Path("nbs/library").glob("[0-9]*")))],
        "Experiments": [*experiments, *pages("nbs/experiments/{}.ipynb", "scorecard weights")],
    }
    listed = [{"section": title, "contents": contents} for title, contents in sections.items()]
    return ["index.md", "docs/try.md", "docs/gallery.md", *listed, "docs/citing.md", "CONTRIBUTING.md", "CHANGELOG.md"]


for source in Path("nbs").glob("[a-z]*/**/*.ipynb"):
    if ".ipynb_checkpoints" not in source.parts:
        write_page(source)

contents = sidebar(write_reference(SITE / "reference"))
(SITE / "_sidebar.yml").write_text(
    yaml.dump({"website": {"sidebar": {"style": "docked", "collapse-level": 1, "contents": contents}}})
)

for page in SITE.glob("**/*.md"):
    rewrite_manual(page)
