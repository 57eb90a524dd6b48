FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/modelpick \
    && /opt/modelpick/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim-bookworm
# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home modelpick \
    && install -d -m 700 -o modelpick -g modelpick /data
COPY --from=build /opt/modelpick /opt/modelpick
ENV PATH=/opt/modelpick/bin:$PATH MODELPICK_DATA_DIR=/data
USER 10001
WORKDIR /home/modelpick
VOLUME /data
EXPOSE 8000
CMD ["modelpick", "serve", "--host=0.0.0.0"]
