# Needs Rust 1.95 or later, a C compiler and CA roots.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
# Needs only libgcc, and a glibc as new as the build image's.
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12:nonroot

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path host --root /out

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="wasmop" \
      org.opencontainers.image.description="A Kubernetes operator host that runs sandboxed WebAssembly plugins" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /src/LICENSE /usr/share/doc/wasmop/LICENSE
COPY --from=build /out/bin/wasmop /usr/local/bin/wasmop
# A number, so that the kubelet can tell that it is not root.
USER 65532:65532
EXPOSE 8080 8081
ENTRYPOINT ["/usr/local/bin/wasmop"]
CMD ["run"]
