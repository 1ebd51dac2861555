FROM python:3.12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends g++
# Otherwise hnswlib is compiled for the builder's own processor, and can crash on another.
ENV HNSWLIB_NO_NATIVE=1 HF_HOME=/opt/models
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN python -m venv /opt/aqe && /opt/aqe/bin/pip install --no-cache-dir "/source[llm,postgres]" pytest
RUN /opt/aqe/bin/python -c "from aqe.embedding.embedder import Embedder; Embedder().embed(['Fetch the model.'])"

FROM python:3.12-slim
RUN useradd --create-home --uid 1000 aqe && install -d -o aqe /data
COPY --from=build /opt/aqe /opt/aqe
COPY --from=build --chown=aqe /opt/models /opt/models
ENV PATH=/opt/aqe/bin:$PATH HF_HOME=/opt/models AQE_PROJECT_DIR=/data XDG_DATA_HOME=/data/user
USER aqe
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["aqe"]
CMD ["serve", "--http", "--host", "0.0.0.0"]
