{{- with .Values.ingress }}
{{- if .enabled -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "graphfeed.metadata" (dict "root" $ "annotations" .annotations) }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - { hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }} }
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- /* /metrics asks for no token, so it stays inside. ingress-nginx refuses a dot in an Exact path. */}}
          {{- range $path, $type := dict "/graphs" "Prefix" "/console" "Prefix" "/healthz" "Exact" "/openapi.json" "ImplementationSpecific" }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend:
              service: { name: {{ include "graphfeed.name" $ }}, port: { name: http } }
          {{- end }}
{{- end }}
{{- end }}
