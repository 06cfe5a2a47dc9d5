name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: |
          if ! grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml; then
            echo "::error::The tag $GITHUB_REF_NAME is not the version in Cargo.toml."
            exit 1
          fi

  test:
    needs: version
    uses: ./.github/workflows/ci.yml

  build:
    needs: version
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux_amd64, runner: ubuntu-24.04 }
          - { platform: linux_arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin_amd64, runner: macos-15-intel }
          - { platform: darwin_arm64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      # xtask has pinned tools only for Linux on x86-64.
      - if: matrix.platform != 'linux_amd64'
        uses: opentofu/setup-opentofu@v1
        with:
          tofu_version: 1.11.5
          tofu_wrapper: false
      - name: Build, pack and smoke-test
        run: cargo xtask dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/dist
          if-no-files-found: error

  release:
    needs: [test, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      # Built before the key is there, so that no build script sees it.
      - run: cargo build --locked --manifest-path xtask/Cargo.toml
      - uses: actions/download-artifact@v4
        with:
          path: builds
      - name: Join the builds, and sign them if the repository has a key
        env:
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
          GPG_PASSPHRASE: ${{ secrets.GPG_PASSPHRASE }}
        run: |
          key=()
          if [ -n "$GPG_PRIVATE_KEY$GPG_PASSPHRASE" ]; then
            GNUPGHOME=$(mktemp -d)
            export GNUPGHOME
            trap 'gpgconf --kill gpg-agent; rm -rf "$GNUPGHOME"' EXIT
            printf '%s\n' "$GPG_PASSPHRASE" > "$GNUPGHOME/passphrase"
            printf 'pinentry-mode loopback\npassphrase-file %s\n' "$GNUPGHOME/passphrase" > "$GNUPGHOME/gpg.conf"
            if [[ $GPG_PRIVATE_KEY != *"PRIVATE KEY BLOCK"* ]]; then
              echo "::error::Set the secret GPG_PRIVATE_KEY to the output of gpg --armor --export-secret-keys."
              exit 1
            fi
            gpg --batch --import <<< "$GPG_PRIVATE_KEY"
            key=(--key "$(gpg --list-secret-keys --with-colons | awk -F: '$1 == "fpr" { print $10; exit }')")
          fi
          xtask/target/debug/xtask join "${key[@]}" release builds/*
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mapfile -t files < <(find release -type f \( ! -path 'release/mirror/*' -o -name 'terraform-provider-*' \))
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes "${files[@]}"
