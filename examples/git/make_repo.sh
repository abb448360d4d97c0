#!/bin/sh
# A small repository for the demo's server to answer from.
set -eu
cd "$(dirname "$0")"
rm -rf repo
git init --quiet --initial-branch main repo
cd repo
git config user.name demo
git config user.email demo@example.com
git config commit.gpgsign false
for file in README.md app.py setup.cfg notes.txt; do
  echo "first line" > "$file"
  git add "$file"
  git commit --quiet --message "Add $file"
done
git branch develop HEAD~1
git branch release HEAD~2
git tag v1.0 HEAD~2
echo "staged" >> app.py
git add app.py
echo "not staged" >> notes.txt
