# The builder's C library must be no newer than the runtime's.
ARG BUILDER_IMAGE=docker.io/library/rust:1.95-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12:nonroot

FROM ${BUILDER_IMAGE} AS build
WORKDIR /usr/src/hotplate
COPY Cargo.toml Cargo.lock ./
COPY src src
RUN cargo build --release --locked && mv target/release/hotplate /hotplate && rm -r target
COPY LICENSE .ci/notices ./
RUN ./notices > NOTICES

# The runtime image brings the CA roots. The operator writes no file.
FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title=hotplate org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /hotplate /usr/local/bin/hotplate
COPY --from=build /usr/src/hotplate/LICENSE /usr/src/hotplate/NOTICES /usr/share/doc/hotplate/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/hotplate"]
CMD ["operator"]
