# One image for the service and its workers, since Ray and Python must match on every node.
FROM python:3.11-slim

COPY pyproject.toml constraints.txt README.md /source/
COPY core /source/core
COPY worker /source/worker
COPY service /source/service
RUN pip install --no-cache-dir -c /source/constraints.txt /source

RUN useradd --create-home --uid 10001 equiloop && install -d -o equiloop -m 700 /data /secrets
USER equiloop
WORKDIR /home/equiloop
RUN python -m equiloop.warm

ENV EQUILOOP_HOST=0.0.0.0 EQUILOOP_DATA_DIR=/data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz', timeout=8)"]
CMD ["equiloop", "serve"]
