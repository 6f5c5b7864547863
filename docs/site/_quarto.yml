project:
  type: website
  render:
    - index.md
    - CHANGELOG.md
    - CONTRIBUTING.md
    - data/README.md
    - docs/*.md
    - reference/*.md
    - nbs/**/*.ipynb
  resources: [assets, docs/gallery]

metadata-files: [_sidebar.yml] # prepare.py writes it
lightbox: true

format:
  html:
    theme: default
    css: assets/style.css
    toc: true
    code-overflow: wrap
    html-math-method: {method: katex, url: /assets/vendor/katex/}
    include-in-header:
      - text: <script defer src="/assets/search.js"></script>
    grid:
      body-width: 1000px
      margin-width: 170px

website:
  title: dehaze-nb
  page-navigation: true
  navbar:
    search: true
    left:
      - {text: Try it, href: docs/try.md}
      - {text: Gallery, href: docs/gallery.md}
      - {text: Manual, href: docs/usage.md}
      - {text: Commands, href: reference/commands.md}
      - {text: Python, href: reference/index.md}
      - {text: Scorecard, href: docs/scorecard.md}
