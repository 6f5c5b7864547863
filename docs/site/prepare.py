"""Write the site's pages. A notebook's code is its explanation, so it is shown where nbdev would show a signature."""

import json
import re
from pathlib import Path

from fastcore.nbio import mk_cell, read_nb, write_nb
from nbdev.frontmatter import FrontmatterProc
from nbdev.process import NBProcessor
from nbdev.processors import clean_magics, strip_ansi

SITE = Path("build/site")

for source in Path("nbs").glob("[a-z]*/**/*.ipynb"):
    if ".ipynb_checkpoints" not in source.parts:
        notebook = read_nb(source)
        # nbdev keeps only the title and the question of the first text cell, so the rest gets a cell of its own.
        first = next(cell for cell in notebook.cells if cell.cell_type == "markdown")
        notebook.cells.insert(first.idx_ + 1, mk_cell("".join(first.source.split("\n\n", 2)[2:]), "markdown"))
        NBProcessor(source, [FrontmatterProc, strip_ansi, clean_magics], nb=notebook, process=True)
        notebook.cells = [cell for cell in notebook.cells if cell.source.strip()]
        (SITE / source).parent.mkdir(parents=True, exist_ok=True)
        write_nb(notebook, SITE / source)

for page in SITE.glob("**/*.md"):
    text = re.sub("^# (.*)", lambda title: f"---\ntitle: {json.dumps(title[1])}\n---", page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")
