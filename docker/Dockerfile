FROM python:3.11-slim AS build
COPY . /source
# Only `notifier up` needs the packages that are taken out again: its sandbox and installer.
RUN python -m venv /opt/notifier \
    && /opt/notifier/bin/pip install --no-cache-dir --constraint /source/requirements.txt \
        "/source[ses,resend,tracing]" \
    && /opt/notifier/bin/pip uninstall --yes aiosmtpd py-rattler

FROM python:3.11-slim
COPY --from=build /opt/notifier /opt/notifier
RUN useradd --uid 10001 --create-home notifier
ENV PATH=/opt/notifier/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/notifier
EXPOSE 8000
ENTRYPOINT ["notifier"]
CMD ["web", "--host", "0.0.0.0"]
