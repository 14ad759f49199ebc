# Tenon for linux/arm64 and linux/amd64. Every step runs on the builder's own architecture and
# cross-compiles, so neither image needs an emulator. docs/deploy/image.md describes the result.
ARG DEBIAN_IMAGE=docker.io/library/debian:trixie-slim
ARG MICROMAMBA_IMAGE=docker.io/mambaorg/micromamba:2

FROM --platform=$BUILDPLATFORM $MICROMAMBA_IMAGE AS micromamba

FROM --platform=$BUILDPLATFORM $DEBIAN_IMAGE AS toolchain
ARG TARGETARCH
RUN dpkg --add-architecture "$TARGETARCH" && apt-get update -qq && \
    cpu=$(case $TARGETARCH in arm64) echo aarch64 ;; amd64) echo x86-64 ;; esac) && \
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      "binutils-$cpu-linux-gnu" ca-certificates ccache flatbuffers-compiler jq \
      $(printf "%s:$TARGETARCH " libc6-dev pkgconf libexif-dev libflatbuffers-dev libhwy-dev \
        libspdlog-dev libssl-dev libstb-dev libzip-dev prometheus-cpp-dev zlib1g-dev) \
      libcli11-dev ninja-build nlohmann-json3-dev && \
    rm -rf /var/lib/apt/lists/*
# Debian's compiler is too old, and its gRPC has remote faults, so both come from conda-forge.
ARG GRPC_VERSION=">=1.78,<1.84"
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY deploy/image/install-conda-packages /usr/local/bin/
RUN install-conda-packages "$TARGETARCH" "$GRPC_VERSION"
ENV PATH=$PATH:/opt/conda/envs/tools/bin

FROM toolchain AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/root/.cache/ccache \
    deploy/image/configure "$TARGETARCH" && \
    cmake --build /build --parallel "$(nproc)" --target tenon-server tenon && \
    deploy/image/assemble "$TARGETARCH" /rootfs

# `--target test` runs the tests against the image's own libraries.
FROM build AS test
ARG TARGETARCH
RUN apt-get update -qq && \
    apt-get install -y -qq --no-install-recommends libgmock-dev libonnx-testdata openssl python3-venv
RUN python3 -m venv /venv && /venv/bin/pip install -q -r tests/python/requirements.txt
RUN --mount=type=cache,target=/root/.cache/ccache \
    deploy/image/configure "$TARGETARCH" -DTENON_BUILD_TESTS=ON && \
    cmake --build /build --parallel "$(nproc)"
RUN ctest --test-dir /build --output-on-failure && TENON_TEST_BUILD=/build /venv/bin/pytest -q

FROM scratch
LABEL org.opencontainers.image.title=Tenon \
      org.opencontainers.image.description="A gRPC inference server for Arm CPUs" \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /rootfs /
ENV PATH=/usr/bin \
    TENON_MODEL_REPOSITORY=/models \
    TENON_GRPC_ADDRESS=0.0.0.0 \
    TENON_METRICS_ADDRESS=0.0.0.0 \
    TENON_HEALTH_PORT=8003
USER 65532:65532
EXPOSE 8001 8002 8003
# The health port stays plaintext and open when the main one asks for TLS or a token.
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m \
  CMD ["tenon", "health", "--server", "127.0.0.1:8003"]
ENTRYPOINT ["tenon-server"]
