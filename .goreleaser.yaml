# internal/release/check.sh builds a snapshot from this file and tries it.
version: 2
project_name: batchllm

before:
  hooks:
    - mkdir -p .cache/completions
    - sh -c 'go run . completion bash > .cache/completions/batchllm.bash'
    - sh -c 'go run . completion zsh > .cache/completions/_batchllm'

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/batchllm/batchllm/internal/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README.md
      - CHANGELOG*
      - docs
      - examples
      - src: .cache/completions/*
        dst: completions
        strip_parent: true

nfpms:
  - formats: [deb]
    description: Runs a file of prompts or texts against LLM APIs, at the full rate limit
    maintainer: The batchllm authors
    section: utils
    recommends: [ca-certificates]
    contents:
      - src: .cache/completions/batchllm.bash
        dst: /usr/share/bash-completion/completions/batchllm
      - src: .cache/completions/_batchllm
        dst: /usr/share/zsh/vendor-completions/_batchllm
      - src: README.md
        dst: /usr/share/doc/batchllm/README.md
      - src: docs
        dst: /usr/share/doc/batchllm/docs
        type: tree
      - src: examples
        dst: /usr/share/doc/batchllm/examples
        type: tree

# The project has no public home to upload to.
release:
  disable: true
