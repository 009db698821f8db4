# Copy to .github/workflows/gpurepair.yml. No GPU or CUDA toolkit is needed.
name: gpurepair
on: [push, pull_request]

permissions:
  contents: read
  security-events: write

jobs:
  kernels:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "git+URL_OF_THIS_REPOSITORY@COMMIT_OR_TAG"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/gpurepair
          key: gpurepair-${{ github.sha }}
          restore-keys: gpurepair-
      - run: gpurepair verify src/ --sarif=gpurepair.sarif
      - uses: github/codeql-action/upload-sarif@v3
        if: ${{ !cancelled() && hashFiles('gpurepair.sarif') != '' }}
        with:
          sarif_file: gpurepair.sarif
