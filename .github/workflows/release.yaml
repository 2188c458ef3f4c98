# A tag vX.Y.Z runs the tests, and then publishes the image and the chart to this repository's own
# packages. The binaries, their checksums and a software bill of materials (SBOM) become its release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - name: The tag, the crate and the chart agree
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" charts/hotplate/Chart.yaml
          grep -Fx "appVersion: $version" charts/hotplate/Chart.yaml

  test:
    needs: version
    uses: ./.github/workflows/ci.yaml

  # Only these tests install the image and the chart.
  test-full:
    needs: version
    uses: ./.github/workflows/ci.yaml
    with:
      target: test-full

  advisories:
    needs: version
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v6
      - run: make advisories

  binary:
    needs: [test, test-full, advisories]
    strategy:
      matrix:
        include:
          # A binary built on the runner itself could need a newer C library than Debian 12 has.
          - {runner: ubuntu-24.04, platform: linux-amd64, container: "rust:1.95-bookworm"}
          - {runner: ubuntu-24.04-arm, platform: linux-arm64, container: "rust:1.95-bookworm"}
          - {runner: macos-26, platform: darwin-arm64, container: ""}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v6
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 build --release --locked
      - run: RUSTUP_TOOLCHAIN=1.95 .ci/notices >NOTICES
      - run: tar -czf "hotplate-${{ matrix.platform }}.tar.gz" LICENSE NOTICES -C target/release hotplate
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.platform }}
          path: hotplate-*.tar.gz
          if-no-files-found: error

  image:
    # Nothing is pushed until every binary has built.
    needs: binary
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v6
      - env:
          TOKEN: ${{ github.token }}
          ARCH: ${{ matrix.arch }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker build --tag "$image" .
          docker push "$image"

  publish:
    needs: [binary, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with: {path: dist, merge-multiple: true}
      - name: The SBOM
        env:
          SYFT_CHECK_FOR_APP_UPDATE: "false"
        run: |
          .ci/tool syft scan file:Cargo.lock --source-name hotplate --source-version "${GITHUB_REF_NAME#v}" \
            --output cyclonedx-json=dist/hotplate.cdx.json
      - name: One image for both architectures
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: The chart, with that image as its default
        run: |
          sed -i "s|^  repository: \"\"|  repository: ghcr.io/${GITHUB_REPOSITORY,,}|" charts/hotplate/values.yaml
          .ci/tool helm package charts/hotplate --destination dist
          .ci/tool helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          .ci/tool helm push dist/hotplate-*.tgz "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
      - name: The release
        run: |
          (cd dist && sha256sum -- hotplate* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
