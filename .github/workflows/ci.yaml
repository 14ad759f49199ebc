name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: debian:trixie
    timeout-minutes: 120
    env:
      CCACHE_DIR: /ccache
    steps:
      # Without git, the checkout is a bare folder, and `./dev lint` lists files by git.
      - run: apt-get update -qq && apt-get install -y -qq ca-certificates git zstd
      # With it, `./dev` installs GCC 16 and CMake 4.4.
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/cache@v4
        with:
          path: /ccache
          key: ccache-${{ matrix.runner }}-${{ github.sha }}
          restore-keys: ccache-${{ matrix.runner }}-
      - run: .ci/run
      # The onnx package holds well-known networks with constant weights, which time like any others.
      - name: Benchmark
        run: |
          networks=$(echo .venv/lib/*/site-packages/onnx/backend/test/data/light)
          {
            echo '```' && build/bin/tenon --version && lscpu | grep 'Model name' && echo '```'
            .venv/bin/python bench/engines.py examples/models/digits.onnx \
              "$networks"/light_{squeezenet,shufflenet,inception_v2,resnet50}.onnx
          } | tee -a "$GITHUB_STEP_SUMMARY"
      - run: ./dev package
      - uses: actions/upload-artifact@v4
        with:
          name: deb-${{ matrix.runner }}
          path: build/*.deb

  # Each image is built and run on its own architecture, and the tests are run on its gRPC.
  image:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: docker build --tag tenon .
      - name: Serve the demo model, and stop
        run: |
          docker run --detach --name tenon --read-only --cap-drop ALL tenon
          timeout 60 sh -c 'until docker exec tenon tenon health; do sleep 1; done'
          docker exec tenon tenon infer digits -i /usr/share/tenon/samples/digit_7.npy --top 1
          docker stop tenon
          test "$(docker wait tenon)" = 0
      - run: docker build --target test .

  chart:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: helm lint --strict deploy/helm/tenon --values deploy/checks/all-values.yaml

  publish:
    if: github.ref_type == 'tag'
    needs: [test, image, chart]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Name the release
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -F "project(Tenon VERSION $version " CMakeLists.txt
          {
            echo "VERSION=$version"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >>"$GITHUB_ENV"
      # Helm reads Docker's credentials too.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/setup-buildx-action@v3
      - name: Publish the image
        run: |
          docker buildx build --platform linux/arm64,linux/amd64 --push \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.version=$VERSION" \
            --tag "$IMAGE:$VERSION" --tag "$IMAGE:latest" .
      - name: Publish the chart
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' deploy/helm/tenon/values.yaml
          helm package deploy/helm/tenon --version "$VERSION" --app-version "$VERSION"
          helm push "tenon-$VERSION.tgz" "$CHARTS"
