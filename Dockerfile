FROM python:3.15-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.txt constraints.txt README.md ./
COPY studio studio
COPY turns turns
COPY templates templates
COPY static static
RUN python -m venv /opt/turn-studio \
    && /opt/turn-studio/bin/pip install --no-cache-dir --constraint constraints.txt '.[anthropic,gemini]'

FROM python:3.15-slim
COPY --from=build /opt/turn-studio /opt/turn-studio
RUN useradd --create-home --uid 1000 studio && install -d -o studio -g studio /data
USER studio
WORKDIR /home/studio
ENV PATH=/opt/turn-studio/bin:$PATH STUDIO_HOME=/data
VOLUME /data
EXPOSE 8000
CMD ["turn-studio", "serve", "--host", "0.0.0.0"]
