#!/bin/sh
# Writes the licences and notices of Go and of every module that is linked into belay, on any target, to one file.
set -eu
mkdir -p "$(dirname "$1")"
{
	echo "Go $(go env GOROOT)"
	for os in linux darwin; do
		GOOS=$os go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/belay
	done
} | sort -u | while read -r module dir; do
	printf '\n======== %s\n' "$module"
	files=$(find "$dir/" -maxdepth 1 -type f \( -iname 'licen[sc]e*' -o -iname 'copying*' -o -iname 'notice*' \) | sort)
	if [ -z "$files" ]; then
		echo "The module ships no licence file. See its source repository."
		echo "no licence file in $module" >&2
		continue
	fi
	echo "$files" | while read -r file; do
		printf '\n'
		cat "$file"
	done
done > "$1"
