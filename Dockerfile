# An image for each service: docker build --target store --tag likeness-store:0.1.0 .
# The images of one cluster must share their sources and their VARIANT.

FROM debian:12-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl
WORKDIR /src
COPY . .
# "cuda" takes the CUDA build of LibTorch, for --device cuda.
ARG VARIANT=cpu
# The cache keeps the pinned environment and the compiler's output between builds.
RUN --mount=type=cache,target=/root/.cache/likeness-dev \
    for part in store decoding statistics studies embedding faces local; do \
      LIKENESS_DEV_VARIANT=$VARIANT ./dev install "/out/$part" "$part" || exit; \
    done

FROM debian:12-slim AS runtime
RUN useradd --uid 10001 --user-group --home-dir /var/lib/likeness likeness && \
    install --directory --owner likeness --group likeness --mode 700 /var/lib/likeness
ENV PATH=/opt/likeness/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    LIKENESS_HOME=/var/lib/likeness/store \
    HF_HOME=/var/lib/likeness/huggingface
USER 10001:10001

FROM runtime AS store
COPY --from=build /out/store /opt/likeness
ENTRYPOINT ["likeness-store"]

FROM runtime AS decoding
COPY --from=build /out/decoding /opt/likeness
ENTRYPOINT ["likeness-decoding"]

FROM runtime AS statistics
COPY --from=build /out/statistics /opt/likeness
ENTRYPOINT ["likeness-statistics"]

FROM runtime AS studies
COPY --from=build /out/studies /opt/likeness
ENTRYPOINT ["likeness-studies"]

FROM runtime AS embedding
COPY --from=build /out/embedding /opt/likeness
ENTRYPOINT ["likeness-embedding"]

FROM runtime AS faces
COPY --from=build /out/faces /opt/likeness
ENTRYPOINT ["likeness-faces"]

# Every service in one process, without Redis.
FROM runtime AS local
COPY --from=build /out/local /opt/likeness
ENTRYPOINT ["likeness-local"]
