FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY core core
COPY service service
COPY migrations migrations
RUN python -m venv /opt/fairshift && /opt/fairshift/bin/pip install --no-cache-dir '.[onnx]'

FROM python:3.11-slim-bookworm
# LightGBM needs the OpenMP library.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home fairshift && install -d -m 700 -o fairshift /data
COPY --from=build /opt/fairshift /opt/fairshift
# Listening on every address needs FAIRSHIFT_API_KEYS, or FAIRSHIFT_ALLOW_NO_KEYS=true.
ENV PATH=/opt/fairshift/bin:$PATH FAIRSHIFT_HOST=0.0.0.0 FAIRSHIFT_DATA_DIR=/data
USER 10001
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["fairshift"]
CMD ["serve"]
