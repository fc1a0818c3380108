package redact_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/redact"
)

func shownFile(text string) any {
	return redact.Masks{Known: &redact.Redactor{}}.WithPasswords(redact.Passwords(nil, text)).Value(nil, text)
}

// In each file, § stands for a password, which is all that is masked.
func TestAPasswordInAFileIsMaskedAndNothingElse(t *testing.T) {
	withSpaces := []string{
		"password: §\nhost: db",
		"db:\r\n  password: § # rotated\r\n  host: db",
		"[db]\npassword = §\nhost = db",
		"export DB_PASSWORD=§\nrun",
		"db.password=§",
		"password: >-\n  §\nhost: db",
		"- api_token: |2 # two lines\n    §\n\n    §\n  host: db",
		"password:\n  §\nhost: db",
		"env:\n- name: DB_PASSWORD\n  value: §\n- name: HOST\n  value: db",
		"- key: db.password\n  value: |\n    §\n  note: shown",
		`[{"name":"DB_PASSWORD","value":"§"}]`,
		`{"passwords": ["§"], "host": "db"}`,
		`define('DB_PASSWORD', '§');`,
		`$cfg['db']['password'] = '§';`,
		`<property name="password" value="§"/>`,
		`<add value="§" key="ApiKey"/>`,
		`<entry key="db.password">§</entry>`,
		`<password encrypted="no"><![CDATA[§]]></password>`,
		"<property>\n  <name>db.password</name>\n  <value>§</value>\n</property>",
		`proxy_set_header Authorization "Basic §";`,
		`mysql -uroot -p'§' shop`,
		`CREATE USER a IDENTIFIED WITH mysql_native_password BY '§';`,
	}
	withNone := []string{
		"proxy_set_header X-Api-Key §;",
		"http-request set-header X-Auth-Token §",
		"[OUTPUT]\n    HTTP_Passwd §\n    Host db",
		"machine db login shop password §",
		"machine db\n  login shop\n  password §\n",
		"curl -sS \\\n  -u admin:§ https://db",
		`curl --user "admin:§" https://db`,
		"mysqldump -p§ shop",
		"redis-cli -h db -a § ping",
		"sshpass -p § ssh db",
		"run --password=§ --fast",
		"-Ddb.password=§ -Xmx1g",
		"Server=db;Password=§;User Id=shop",
		"auth: {user: shop, password: §}",
		"password: ${DB_PASSWORD:§}",
		"postgres://shop:§@db/shop",
	}
	ot.ForSeeds(t, 50, func(t *testing.T, dice ot.Dice) {
		check := func(files []string, joints string) {
			for _, file := range files {
				for _, joint := range joints {
					password := "q" + object.Digest(dice.Int())[:1+dice.IntN(9)] + string(joint) + object.Digest(dice.Int())[:6]
					if strings.Contains(file, "-p") && strings.ContainsRune("&;", joint) && !strings.Contains(file, "'") {
						continue // The shell would end the command there.
					}
					require.Equal(t, strings.ReplaceAll(file, "§", redact.Mask), shownFile(strings.ReplaceAll(file, "§", password)))
				}
			}
		}
		check(withSpaces, "x &;,/:#")
		check(withNone, "x&;,/#")
	})
}

func TestAPasswordMayLookLikeAFlag(t *testing.T) {
	require.Equal(t, "password: [secret]\nrun --token=[secret]", shownFile("password: --a1b2\nrun --token=--c3d4"))
}

func TestOrdinaryFilesAreShown(t *testing.T) {
	for _, file := range []string{
		"location / {\n  proxy_pass http://shop;\n  proxy_set_header Authorization $http_authorization;\n}",
		`proxy_set_header Authorization "Bearer $token";`,
		"auth required pam_unix.so\npassword requisite pam_pwquality.so",
		"Token expired\nPassword reset\nThe default password is unset.",
		"auth: true # for now\npassword: \"\" # set it\ntoken:\nhost: db",
		"secret:\n  secretName: shop-tls\nauth:\n  - basic\ncredentials:\n  # none\n",
		"{\n  \"auth\": false,\n  \"max_tokens\": [1000]\n}",
		"PASSWORD=$FROM_ELSEWHERE ./run --fast",
		"password = os.environ['DB_PASSWORD']\nif password == other: pass",
		"http://shop:8080/users/a@example.com oci://registry:5000/shop@sha256:0a1b http://shop:${PORT}/a@b http://[::1]:80/a@b",
		"curl https://db && docker run -u 1000:1000 shop",
		"libsecret = { version = \"1.2\" }\nrun --token --next",
		"mysql -p shop; mkdir -pv data",
		`mysql -p"$MYSQL_PASSWORD" shop; curl -u "$USER:$PASSWORD" https://db`,
		`<property name="host" value="database"/><name>db.host</name><value>database</value>`,
		"text: |\n  some words\nsort_key name",
	} {
		require.Equal(t, file, shownFile(file))
	}
}

func TestRealManifestsHaveNothingMasked(t *testing.T) {
	files, _ := filepath.Glob("../../../../shared/corpus/*.yaml")
	if len(files) == 0 {
		t.Skip("there is no corpus")
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		require.Empty(t, redact.Passwords(nil, string(content)), "as a ConfigMap's file")
		for document := range strings.SplitSeq(string(content), "\n---\n") {
			if strings.Contains(document, "kind:") {
				require.Empty(t, redact.PasswordsOf(ot.Parse(t, document)), file)
			}
		}
	}
}
