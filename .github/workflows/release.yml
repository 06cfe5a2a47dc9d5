name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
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
      - name: Check that the tag is the version, and the runner the platform
        run: ls "target/dist/poolwright_${GITHUB_REF_NAME#v}_${PLATFORM}.tar.gz"
        env:
          PLATFORM: ${{ matrix.platform }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/dist
          if-no-files-found: error

  release:
    needs: build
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
          if [ -n "$GPG_PRIVATE_KEY" ]; then
            GNUPGHOME=$(mktemp -d)
            export GNUPGHOME
            trap 'gpgconf --kill gpg-agent; rm -rf "$GNUPGHOME"' EXIT
            printf '%s\n' "$GPG_PASSPHRASE" > "$GNUPGHOME/passphrase"
            printf 'pinentry-mode loopback\npassphrase-file %s\n' "$GNUPGHOME/passphrase" > "$GNUPGHOME/gpg.conf"
            gpg --batch --import <<< "$GPG_PRIVATE_KEY"
            key=(--key "$(gpg --list-secret-keys --with-colons | awk -F: '$1 == "fpr" { print $10; exit }')")
          fi
          xtask/target/debug/xtask join "${key[@]}" release builds/*
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          tar -czf "poolwright_${GITHUB_REF_NAME#v}_mirror.tar.gz" -C release mirror
          mapfile -t files < <(find release -type f \( ! -path 'release/mirror/*' -o -name 'terraform-provider-*' \))
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes \
            "${files[@]}" poolwright_*_mirror.tar.gz
