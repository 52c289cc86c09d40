# The name of this file is part of the publisher identity: see docs/releasing.md.
name: Release

on:
  push:
    tags: ["aidokit-v*", "aidokit-*-v*"]

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: "3.15"
      - uses: actions/setup-node@8fccf151e3ba8038c300f83b40c8fd1e94f9c5ce # v7.2.0
        with:
          node-version: "26"
          package-manager-cache: false # a release restores no cache
      - run: python noxfile.py -s lint tests compat release_rehearsal

  publish:
    needs: checks
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      contents: read
      id-token: write # for the signing certificate, and for trusted publishing
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # the release rules read the earlier tags
          persist-credentials: false
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: "3.15"
      - name: Check, build, sign and verify
        run: python noxfile.py -s release -- "$GITHUB_REF_NAME"
      - name: Upload the files with the attestations that were just verified
        run: pipx run --spec 'twine>=7,<8' twine upload --attestations "dist/$GITHUB_REF_NAME"/*
