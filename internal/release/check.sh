#!/usr/bin/env bash
# Builds a snapshot release of the last commit, and tries each way of installing it.
# It needs Linux, with goreleaser, dpkg-deb and zsh on PATH, and changes nothing in the checkout.
set -euo pipefail

checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
clone=$work/clone dist=$work/clone/dist arch=$(go env GOARCH) rows=20

fail() {
  echo "FAIL: $*" >&2
  exit 1
}

# answers NAME COMMAND... runs a job from in.jsonl to out.jsonl, in a new folder and with no variables.
answers() (
  name=$1
  shift
  cd "$(mktemp -d -p "$work")"
  seq -f '{"prompt": "What follows %g?"}' "$rows" >in.jsonl
  env -i "$@" || fail "$name: the job failed"
  [ "$(grep -c '"status":"ok".*simulated' out.jsonl)" = "$rows" ] || fail "$name: rows are missing from the output"
  echo "ok: $name runs a job"
)

# works NAME BINARY VERSION-PATTERN
works() {
  answers "$1" "$2" run in.jsonl -o out.jsonl --provider demo --quiet
  [[ $("$2" --version) == "batchllm "$3 ]] || fail "$1: --version prints $("$2" --version), not $3"
  echo "ok: $1 is $("$2" --version)"
}

# completes NAME BASH-SCRIPT ZSH-FOLDER
completes() {
  local offered
  offered=$(bash -c 'source "$1"; read -r -a spec < <(complete -p batchllm)
    COMP_WORDS=(batchllm run --max-c) COMP_CWORD=2; "${spec[-2]}"; echo "${COMPREPLY[*]}"' - "$2")
  [ "$offered" = --max-cost ] || fail "$1: bash completes --max-c to '$offered'"
  # zsh completes only at a terminal, so this types into one.
  timeout 30 zsh -f -c 'zmodload zsh/zpty; zpty shell zsh -f -i
    zpty -w shell "fpath=($1 \$fpath); autoload -U compinit; compinit -u -D; echo ready\$((1+1))"
    zpty -r shell seen "*ready2*"
    zpty -w -n shell $'\''batchllm run --max-c\t'\''
    zpty -r shell seen "*--max-cost*"' - "$3" || fail "$1: zsh does not complete --max-c"
  echo "ok: $1 completes in bash and zsh"
}

git clone --quiet "file://$checkout" "$clone"
(cd "$clone" && goreleaser release --snapshot --parallelism 1)
version=$(sed 's/.*"version":"\([^"]*\)".*/\1/' "$dist/metadata.json")

for target in {linux,darwin}_{amd64,arm64}.tar.gz windows_{amd64,arm64}.zip linux_{amd64,arm64}.deb; do
  [ -s "$dist/batchllm_${version}_$target" ] || fail "there is no $target"
done
for binary in "$dist"/batchllm_*/batchllm*; do
  [[ $(go version -m "$binary") == *CGO_ENABLED=0* ]] || fail "$binary was built with cgo"
done
(cd "$dist" && sha256sum --check --quiet ./*checksums.txt && du -h ./*.tar.gz ./*.zip ./*.deb)

mkdir "$work/archive"
tar -xzf "$dist/batchllm_${version}_linux_$arch.tar.gz" -C "$work/archive" --strip-components 1
works "the archive" "$work/archive/batchllm" "$version"
completes "the archive" "$work/archive/completions/batchllm.bash" "$work/archive/completions"

dpkg-deb --extract "$dist/batchllm_${version}_linux_$arch.deb" "$work/deb"
works "the .deb" "$work/deb/usr/bin/batchllm" "$version"
completes "the .deb" "$work/deb/usr/share/bash-completion/completions/batchllm" "$work/deb/usr/share/zsh/vendor-completions"

GOBIN=$work/bin go -C "$clone" install -buildvcs=true .
works "the clone" "$work/bin/batchllm" 'v[0-9]*'

mkdir "$work/importer"
cp "$clone/internal/release/testdata/importer.go" "$work/importer"
(
  cd "$work/importer"
  go mod init example.com/importer
  go mod edit -replace "github.com/batchllm/batchllm=$clone"
  go mod tidy
  go build .
)
answers "a module that imports runner" "$work/importer/importer" in.jsonl out.jsonl
